<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.nvmf4j</groupId>
    <artifactId>nvmf4j-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>nvmf4j-interop-tests</artifactId>
  <name>nvmf4j-interop-tests</name>
  <description>Tests of both ends together, and against Linux in a guest</description>

  <properties>
    <maven.deploy.skip>true</maven.deploy.skip>
    <test.jvms>2</test.jvms>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.nvmf4j</groupId>
      <artifactId>nvmf4j-cli</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>2.22.4</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.tngtech.archunit</groupId>
      <artifactId>archunit</artifactId>
      <version>1.5.1</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.code-intelligence</groupId>
      <artifactId>jazzer</artifactId>
      <version>0.30.0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.openjdk.jcstress</groupId>
      <artifactId>jcstress-core</artifactId>
      <version>0.16</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.platform</groupId>
      <artifactId>junit-platform-launcher</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.nvmf4j</groupId>
      <artifactId>nvmf4j-rdma</artifactId>
      <version>${project.version}</version>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.nvmf4j</groupId>
      <artifactId>nvmf4j-tcp</artifactId>
      <version>${project.version}</version>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- For the scripts that use test-classes.sh. -->
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <phase>generate-test-resources</phase>
            <goals>
              <goal>copy-dependencies</goal>
            </goals>
            <configuration>
              <includeGroupIds>com.code-intelligence,org.openjdk.jcstress,net.sf.jopt-simple,net.java.dev.jna,org.awaitility,org.hamcrest</includeGroupIds>
              <outputDirectory>${project.build.directory}/tools</outputDirectory>
              <stripVersion>true</stripVersion>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- A lab test is an abstract class with a nested subclass for each fabric, which Surefire skips by default. -->
          <includes>
            <include>**/*Test.java</include>
            <include>**/*Test$*.java</include>
          </includes>
          <excludes>
            <!-- A @Nested class runs with the class around it, and would run again in the other JVM. -->
            <exclude>**/*Test$*$*.java</exclude>
          </excludes>
          <runOrder>alphabetical</runOrder>
          <systemPropertyVariables>
            <nvmf4j.checkout>${project.basedir}/..</nvmf4j.checkout>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
